"""The recording: a SQLite file. All SQL is here."""
