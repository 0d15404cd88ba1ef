"""What the user can do. Each action is a function of the `User`, and each module has `WEIGHTS` for its own."""
