"""What the tests share: references, strategies, graph builders and the array libraries."""
