"""logd and its peers under the same work, from Python, over TCP. Run with: uv run --group bench python -m bench"""
