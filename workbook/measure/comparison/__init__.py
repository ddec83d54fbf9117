"""Two cases under the measures that apply, with one verdict."""
