"""A run as the app and the live log see it: one long table, and a log. No widget is here."""
