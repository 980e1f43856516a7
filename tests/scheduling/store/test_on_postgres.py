import subprocess
import sys
from pathlib import Path

from tests.support.processes import clean_environment
from tests.support.programs import REPOSITORY

# The history's pages and API have queries of their own.
TESTS = [Path(__file__).parent, REPOSITORY / "tests/dashboard/test_chronicle.py"]


def test_the_store_behaves_on_postgres_as_on_sqlite(postgres, tmp_path):
    options = ["-q", "-p", "no:cacheprovider", "--ds", "tests.scheduling.store.postgres_settings", "--ignore", __file__]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *TESTS],
        cwd=REPOSITORY,
        env=clean_environment(tmp_path, {"TEST_DATABASE_URL": postgres.url}),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
