"""Run the studies in studies/, and publish each configuration's change from the first."""

import sys

import wdes_research as wdes
from experiments.common import HERE, RUNS, publish
from wdes_research.studies.config import read_study

if __name__ == "__main__":
    for name in sys.argv[1:] or ("operators", "baseline", "population"):
        study = wdes.ablate(**read_study(HERE / f"studies/{name}.toml"), out=RUNS / name)
        table = study.compare("value")
        marks = table["verdict"].map({"better": " †", "worse": " †"}).fillna("")
        table["change"] = (table["ratio"] - 1).map("{:+.1%}".format) + marks
        first = table["config"] == table["config"].iloc[0]
        table.loc[first, "change"] = "baseline"
        wide = table.pivot_table("change", "config", "dataset", aggfunc="first", sort=False)
        wide["mean rank"] = study.ranks("value").set_index("config")["mean_rank"]
        publish(name, wide.rename(columns=lambda column: column.removesuffix("_approx")))
