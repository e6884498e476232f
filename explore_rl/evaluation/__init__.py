"""Direct, explore and Explore-then-Act protocols, with diagnostics and clustered intervals."""
