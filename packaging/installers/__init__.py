"""What packaging/build.py runs: `bundle` puts the app together, and a module for each platform wraps it."""
