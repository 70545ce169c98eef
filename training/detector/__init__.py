"""The two small networks that find nuclei and outline cells, and how they are trained."""
