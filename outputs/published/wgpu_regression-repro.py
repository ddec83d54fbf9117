# Burn trains slower on wgpu 0.19
# It needs a GPU with a Vulkan driver.

WORKLOAD = r'''
import wgpu

SHADER = """
@group(0) @binding(0) var<storage, read_write> x: f32;
@compute @workgroup_size(1) fn main() { x = 1.0; }
"""
suffix = "_sync" if hasattr(wgpu.gpu, "request_adapter_sync") else ""
adapter = getattr(wgpu.gpu, "request_adapter" + suffix)(power_preference="high-performance")
info = adapter.info if hasattr(adapter, "info") else adapter.request_adapter_info()
assert info["backend_type"] == "Vulkan", info
gpu = getattr(adapter, "request_device" + suffix)()
stage = {"module": gpu.create_shader_module(code=SHADER), "entry_point": "main"}
pipeline = gpu.create_compute_pipeline(layout="auto", compute=stage)


def case():
    pipeline.get_bind_group_layout(0)


def synchronize():
    """Nothing is submitted, so there is nothing to wait for."""
'''

SIDES = [{'label': 'wgpu 0.18.1',
  'python': '3.12',
  'pins': ['wgpu==0.13.2'],
  'as_of': None,
  'env': {'WORKBOOK_DEVICE': 'gpu'},
  'function': 'case',
  'arguments': {}},
 {'label': 'wgpu 0.19.1',
  'python': '3.12',
  'pins': ['wgpu==0.14.1'],
  'as_of': None,
  'env': {'WORKBOOK_DEVICE': 'gpu'},
  'function': 'case',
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

_calls = 40000
_call(1)
_made, _start = 0, _time.perf_counter()
while not _made or (not _calls and _time.perf_counter() - _start < 1):
    _call(_calls or _made // 4 + 1)
    _made += _calls or _made // 4 + 1
print("%.4g ms a call, over %d calls" % ((_time.perf_counter() - _start) / _made * 1e3, _made))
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
