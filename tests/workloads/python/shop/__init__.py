"""A package, so that a module's name differs from its file's."""
