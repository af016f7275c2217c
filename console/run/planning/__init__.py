"""Makes jobs: from a recipe, an earlier run or a bundle. Nothing here touches a host."""
