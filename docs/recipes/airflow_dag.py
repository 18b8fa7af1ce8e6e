"""One Airflow task for each load of a PostgreSQL build, in the manifest's order."""

import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

PROJECT = Path(os.environ.get("WAREHOUSE_PROJECT", "/srv/warehouse"))
BUILD = PROJECT / "build/postgres"

with DAG(
    "warehouse",
    schedule="@daily",
    start_date=datetime(2024, 3, 1, tzinfo=UTC),
    # Loads refuse to skip a day or to go back one, so every day runs, in order.
    catchup=True,
    max_active_runs=1,
    default_args={"depends_on_past": True, "retries": 2},
) as dag:
    tasks: dict[str, BashOperator] = {}
    for load in json.loads((BUILD / "manifest.json").read_text(encoding="utf-8"))["loads"]:
        task = BashOperator(
            task_id=re.sub(r"\W", "_", load["name"]),
            bash_command='psql -X -q -v run_date={{ ds }} -f "$SCRIPT"',
            env={"SCRIPT": str(BUILD / load["script"])},
            append_env=True,
            cwd=str(PROJECT),
        )
        task.set_upstream([tasks[name] for name in load["after"]])
        tasks[load["name"]] = task
