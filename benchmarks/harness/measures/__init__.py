"""The steps of each kind of run. Every function takes a trial and returns its figures by name."""
