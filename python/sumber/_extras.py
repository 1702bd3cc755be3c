"""The packages that only some of Sumber's features need."""

import importlib.util


def require(package: str, extra: str, feature: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise ModuleNotFoundError(
            f"{feature} needs the package {package}: pip install 'sumber[{extra}]'", name=package
        )
