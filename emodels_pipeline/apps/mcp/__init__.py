"""`emodels mcp`: the product's functions as tools for an agent, in the Model Context Protocol."""
