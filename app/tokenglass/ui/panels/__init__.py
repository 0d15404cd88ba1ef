"""The side panels, one for each stage of making a token. No panel knows another."""
