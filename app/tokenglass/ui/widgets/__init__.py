"""What every part of the window is made from: the theme, small controls, and the wording of figures."""
