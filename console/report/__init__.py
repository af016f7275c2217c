"""A run in words: Markdown, JSON, JUnit, HTML, and what the app shows. Nothing here decides."""
