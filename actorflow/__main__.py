"""`python -m actorflow` is the `actorflow` command."""

from actorflow._cli import main

if __name__ == "__main__":
    main(prog_name="actorflow")
