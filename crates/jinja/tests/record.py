"""Fills in what Salt renders for each probe: SALT_PYTHON tests/record.py tests/recorded/FILE.json..."""

import copy
import json
import logging
import pathlib
import sys
import tempfile

import salt.config
import salt.utils.dateutils
import salt.utils.templates


def render(probe, suite, opts):
    context = copy.deepcopy(suite["context"])
    context.update(opts={**opts, **probe.get("opts", {})}, saltenv="base")
    try:
        return {"output": salt.utils.templates.render_jinja_tmpl(probe["template"], context)}
    except Exception:
        return {"error": True}


def record(path):
    suite = json.loads(path.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        tree = pathlib.Path(scratch, "tree")
        for name, text in suite["files"].items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_text(text)
        opts = {**salt.config.apply_minion_config({"id": "probe", "root_dir": scratch}), "cachedir": f"{scratch}/cache", "file_client": "local"}
        opts.update(file_roots={"base": [str(tree)]}, extension_modules=f"{scratch}/modules")
        probes = []
        for probe in suite.pop("probes"):
            question = {key: probe[key] for key in ("template", "opts") if key in probe}
            probes.append({**question, **render(probe, suite, opts)})
    head = "".join(f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)},\n" for key, value in suite.items())
    lines = ",\n".join(json.dumps(probe, ensure_ascii=False) for probe in probes)
    path.write_text(f'{{\n{head}"probes": [\n{lines}\n]\n}}\n')


logging.disable()
for argument in sys.argv[1:]:
    record(pathlib.Path(argument))
