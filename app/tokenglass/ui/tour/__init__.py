"""The tour: lessons from resources/tour, each with a live example in the real panels."""
