"""The page that a guest's link opens, and the button that sends a new link."""
