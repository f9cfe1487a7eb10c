"""A BigQuery client with the credentials that dbt would use for the same profile."""

from typing import Any

import google.auth
from google.api_core.client_options import ClientOptions
from google.auth.credentials import Credentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from google.oauth2 import credentials as user
from google.oauth2 import service_account

from loaders.errors import HeadraceError, UsageError, format_error

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


def create_client(settings: dict[str, Any]) -> bigquery.Client:
    job_config = bigquery.QueryJobConfig()
    if max_bytes := settings.get("maximum_bytes_billed"):
        if not str(max_bytes).isdecimal():
            raise UsageError("BIGQUERY_MAX_BYTES_BILLED must be a whole number of bytes.")
        job_config.maximum_bytes_billed = int(max_bytes)
    return bigquery.Client(
        project=settings["project"],
        credentials=_load_credentials(settings),
        location=settings.get("location"),
        default_query_job_config=job_config,
        client_options=ClientOptions(api_endpoint=settings.get("api_endpoint") or None),
    )


def _load_credentials(settings: dict[str, Any]) -> Credentials:
    method = settings["method"]
    if method not in {"oauth", "service-account", "oauth-secrets"}:
        raise HeadraceError(
            f"The loaders cannot sign in by {method}. Use oauth or service-account."
        )
    try:
        if method == "oauth-secrets":
            return user.Credentials(settings["token"])
        if method == "service-account":
            return service_account.Credentials.from_service_account_file(
                settings["keyfile"], scopes=SCOPES
            )
        return google.auth.default(scopes=SCOPES)[0]
    except (GoogleAuthError, OSError, ValueError) as error:
        raise HeadraceError(
            "No Google credentials: run `gcloud auth application-default login`, or set "
            f"BIGQUERY_KEYFILE to a service account's key file. ({format_error(error)})"
        ) from None
