"""The project as a whole: its installation, examples, docs and layers."""
