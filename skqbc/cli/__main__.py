"""``python -m skqbc.cli``, for when the ``skqbc`` script is not on the path."""

from skqbc.cli import main

if __name__ == "__main__":
    main()
