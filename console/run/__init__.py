"""A run on the controller: `planning` makes its jobs, `control` drives them, `store` keeps them."""
