# Paddle's class_center_sample loses classes on several GPUs

WORKLOAD = r'''
"""The arithmetic of step 11, for Paddle's documented example. two_gpus.py calls the op itself."""
from itertools import accumulate

S, bounds = 6, [0, 5, 13]  # rank 0 has 5 positives, and rank 1 has 8


def as_shipped():
    return list(accumulate(bounds, lambda a, b: max(S, b - a)))[1:]


def as_intended():
    return [max(S, b - a) for a, b in zip(bounds, bounds[1:])]
'''

SIDES = [{'label': 'as_intended',
  'python': '3.11',
  'pins': [],
  'as_of': None,
  'env': {},
  'function': 'as_intended',
  'arguments': {}},
 {'label': 'as_shipped',
  'python': '3.11',
  'pins': [],
  'as_of': None,
  'env': {},
  'function': 'as_shipped',
  'arguments': {}}]

# Give this file to `uv run`. It builds each side, and runs the code above in it with this ending.
ENDING = r'''
import sys as _sys, time as _time

def _call(times):
    for _ in range(times):
        result = globals()[_side["function"]](**_side["arguments"])
        if hasattr(result, "__await__"):
            result = __import__("asyncio").new_event_loop().run_until_complete(result)
    if "synchronize" in globals():
        globals()["synchronize"]()
    elif "torch" in _sys.modules and _sys.modules["torch"].cuda.is_available():
        _sys.modules["torch"].cuda.synchronize()
    elif hasattr(result, "block_until_ready"):
        result.block_until_ready()
    elif "cupy" in _sys.modules:
        _sys.modules["cupy"].cuda.Device().synchronize()
    elif hasattr(result, "numpy") and {"tensorflow", "paddle"} & set(_sys.modules):
        result.numpy()  # a read waits for the device
    return result

_calls = None
import hashlib as _hashlib

_result = _call(1)
print(repr(_result))
if hasattr(_result, "tobytes") and not _result.dtype.hasobject:
    print("digest of its bits:", _hashlib.sha256(_result.tobytes()).hexdigest()[:12])
'''

FILES = {
}
BESIDE = []

# /// script
# dependencies = []
# ///
import base64, os, pathlib, re, shutil, subprocess, tempfile, time

UV = os.environ.get("UV", "uv")
for number, side in enumerate(SIDES):
    with tempfile.TemporaryDirectory() as folder:
        # Each side gets its own copy of the files here that the code reads or names.
        for path in pathlib.Path().iterdir():
            named = re.search(r"(?<![\w.-])%s(?![\w.-])" % re.escape(path.name), WORKLOAD + repr(side))
            if path.exists() and (named or path.name in BESIDE):
                (shutil.copytree if path.is_dir() else shutil.copy)(path, os.path.join(folder, path.name))
        for name, content in FILES.items():
            pathlib.Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            data = content.encode() if isinstance(content, str) else base64.b64decode(content)
            pathlib.Path(folder, name).write_bytes(data)
        prefix = os.path.join(folder, ".side-%d" % number)
        dated = ["--exclude-newer=%sT23:59:59Z" % side["as_of"]] if side["as_of"] else []
        if subprocess.call([UV, "venv", "-q", "--no-project", "-p", side["python"], prefix]):
            raise SystemExit("Put Python %s on the PATH, or change it in SIDES." % side["python"])
        if side["pins"]:
            subprocess.check_call([UV, "pip", "install", "-q", "-p", prefix, *dated, *side["pins"]], cwd=folder)
        pathlib.Path(folder, "workload.py").write_bytes(WORKLOAD.encode())
        words = ["python", "-c", "import workload; exec(%r, vars(workload))" % ("_side = %r" % side + ENDING)]
        variables = {name: text.replace("{prefix}", prefix) for name, text in side["env"].items()}
        variables.setdefault("PATH", prefix + "/bin" + os.pathsep + os.environ["PATH"])
        print(side["label"] + ": ", end="", flush=True)
        began = time.perf_counter()
        status = subprocess.call(words, cwd=folder, env={**os.environ, "PWD": folder, **variables})
        print("(exit status %d, after %.3g s)" % (status, time.perf_counter() - began), flush=True)
