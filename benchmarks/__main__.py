"""Run benchmarks, and write each one's table into docs/benchmarks.md."""

import argparse
import warnings
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
HOMES = {
    "svr": "machines",
    "svc": "machines",
    "rvr": "machines",
    "error_bars": "machines",
    "rvc": "machines",
    "search": "machines",
    "widths": "machines",
    "scale": "machines",
    "tipping": "tipping",
    "startup": "interfaces",
    "interfaces": "interfaces",
    "census": "classical",
    "wrappers": "classical",
    "simulated": "structural",
    "revisions": "structural",
    "lengths": "structural",
    "comparison": "structural",
    "competitions": "forecasts",
    "frequencies": "forecasts",
    "decomposers": "forecasts",
    "forecasters": "forecasts",
    "many": "forecasts",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(HOMES)}; all by default")
    parser.add_argument("--data", type=Path, help="a folder of CSV tables whose last column is the target")
    parser.add_argument("--dry", action="store_true", help="print the tables, and leave the page as it is")
    options = parser.parse_args()
    if unknown := set(options.names) - set(HOMES):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    for name in options.names or HOMES:
        text = getattr(import_module(f"benchmarks.{HOMES[name]}"), name)(options.data)
        print(f"\n## {name}\n\n{text}\n", flush=True)
        if not options.dry:
            before, marker, rest = PAGE.read_text("utf-8").partition(f"<!-- {name} -->\n")
            PAGE.write_text(f"{before}{marker}{text}\n{rest[rest.index('<!-- end -->') :]}", "utf-8")


if __name__ == "__main__":
    main()
