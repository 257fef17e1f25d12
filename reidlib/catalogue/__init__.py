"""The toolkit for photographs: networks, names, groups and their pages."""
