"""A chat as one HTML page that needs only a browser. Its template, style and script are in resources/page/."""
