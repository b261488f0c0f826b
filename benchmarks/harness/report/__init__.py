"""Turns the figures of a run into Markdown and a chart."""
