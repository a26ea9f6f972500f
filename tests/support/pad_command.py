"""Running `tensorpad pad` as a user does."""

from click.testing import CliRunner

from tensorpad.cli import main


def run(*arguments):
    return CliRunner().invoke(main, ["pad", *map(str, arguments)], catch_exceptions=False)


def succeeds(*arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def warns(*arguments):
    """Check for warnings and status 0, and return them."""
    result = run(*arguments)
    assert result.exit_code == 0, result.stderr
    assert result.stderr.startswith("Warning: ")
    return result.stderr


def refuses(source, output, *options):
    """Check for a one-line error, status 2 and an untouched folder, and return the line."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in source.parent.rglob("*")}

    before = contents()
    result = run(source, output, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert len(result.stderr.splitlines()) == 1
    assert contents() == before
    return result.stderr
