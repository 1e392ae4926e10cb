"""Features in and out of vector files: pyogrio for all formats but Parquet and writing CSV."""
