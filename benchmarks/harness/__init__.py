"""Runs the drivers against throw-away Redis servers, and reports what it measured."""
