"""Field types, a module for each, and the schemas that are made of them."""
