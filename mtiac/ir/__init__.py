"""Tools that know no dialect of ours: for defining operations, and building, reading, editing and printing IR."""
