import os
import subprocess
import sys

SCRIPT = """
from geoab_tasks.orchestration.standalone import execution_api

execution_api.drop_unused_routes()
assert execution_api.versions.bundle.version_values == (execution_api.API_VERSION,)
"""


def test_installed_airflow_serves_only_the_api_version_of_its_tasks(tmp_path):
    """It fails after an Airflow upgrade that changes the version and so slows `geoab run`."""
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT], env=environment, check=True)
