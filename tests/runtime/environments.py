"""The few environments that the differential tests share."""

from tests.runtime.differential import packages

TODAY = "2026-12-24"

OLD = packages(
    "3.7",
    """aiohttp==3.7.4.post0 importlib-metadata==3.10.0 jinja2==2.11.3 markupsafe==1.1.1 numpy==1.17.5 pandas==0.25.3
    pillow==6.2.2 prometheus-client==0.9.0 protobuf==3.15.6 pyyaml==5.4.1 scipy==1.1.0 setuptools==54.2.0""",
    as_of="2021-06-01",
)
NEW = packages(
    "3.13",
    """aiohttp==3.14.5 importlib-metadata==10.2.0 jinja2==3.1.6 numpy==2.5.5 pandas==3.1.2 pillow==13.0.0
    prometheus-client==0.27.0 protobuf==7.37.1 pyyaml==6.0.5 scipy==1.18.1""",
    as_of=TODAY,
)
OLDEST_PYTHON = packages("3.6")
NEWEST_PYTHON = packages("3.15")
