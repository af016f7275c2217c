"""The bash that starts a container of a host's `image`: with Docker or Podman, or with pyxis.

A container lives as long as its one process, and the engine then removes it. So none can be
forgotten, and the console never removes one itself.
"""

import re
import shlex
from pathlib import Path

from console.base.files import digest
from console.model.job import Host
from console.protocol.entry import IMAGE_VARIABLE, SETUP_FAILED, TOOLS_VARIABLE
from console.protocol.layout import ROOT_NAME
from console.providers.table import provider_of

PULLING = "patch-console image: pulling"
DEVICES = "/dev"

# Each folder has the same path inside and outside.
_FOLDERS = """
fail() { echo "$failed $*" >&2; exit 125; }
(umask 77; mkdir -p -- "$workdir/$home") || fail "The work folder cannot be made. Check workdir."
workdir=$(cd -- "$workdir" && pwd -P)
[ -d "$lock_dir" ] || (umask 0; mkdir -p -m 1777 -- "$lock_dir") || fail "Check lock_dir."
mounts=("$workdir" "$lock_dir")
if [ -d "$checkout" ]; then
  [ -z "$builds" ] || fail "The checkout $checkout is the host's, and the base would run with" \\
    "its build, and the patch with the image's. Leave checkout out." \\
    "Or, if this image has built it, mount it yourself in image_args."
  mounts+=("$checkout")
fi
variables=("HOME=$workdir/$home" "USER=$(id -un)" "CONSOLE_WORKDIR=$workdir")
"""
_CHOOSE_ENGINE = """
if [ ${#engine[@]} = 0 ]; then
  for name in docker podman; do
    type -P $name >/dev/null || continue
    [ ${#engine[@]} != 0 ] || engine=($name)
    info=$($name info 2>&1 </dev/null) && engine=($name) && answers=1 && break
  done
  [ ${#engine[@]} != 0 ] || fail "The host has neither docker nor podman. Install one."
fi
if [ -z "$answers" ] && ! info=$("${engine[@]}" info 2>&1 </dev/null); then
  said=$(echo "$info" | grep -m 1 -iE 'error|cannot|denied' || echo "$info" | tail -n 1)
  fail "${engine[*]} does not answer: ${said%.}. Start it, get the right to use it, or set engine."
fi
[[ $("${engine[@]}" --version 2>&1 </dev/null) == *[Pp]odman* ]] && is_podman=1
"""
_FIND_IMAGE = """
inspect() { "${engine[@]}" image inspect --format "$1" "$image" 2>/dev/null </dev/null; }
if ! inspect '{{.Id}}' >/dev/null; then
  [ -n "$pulling" ] ||
    fail "The image $image is not on the host yet. The first run pulls it, as does console setup."
  while echo "$pulling"; do sleep 2; done </dev/null 2>/dev/null &
  said=$("${engine[@]}" pull "$image" 2>&1 </dev/null)
  pulled=$?
  { kill $!; wait $!; } 2>/dev/null
  [ $pulled = 0 ] || fail "The image $image cannot be pulled: $(echo "${said%.}" | tail -n 1)." \\
    "Check its name. For a private one, run '${engine[*]} login' on the host."
fi
identity=$(inspect '{{index .RepoDigests 0}}') || identity=$(inspect '{{.Id}}')
"""
# Files must belong to the user, whom an engine without root shows as root.
_USER = """
if echo "$info" | grep -Eq 'rootless(: true)?$'; then
  is_rootless=1
  options+=(--user 0:0)
else
  options+=(--user "$(id -u):$(id -g)" --userns host)
  for group in $(id -G); do options+=(--group-add "$group"); done
fi
"""
# The container sees every card, and the worker leases and pins as it does on the host itself.
_GPUS = """
note_tools() { for name; do ! type -P $name >/dev/null || tools+=" $name"; done; }
if [ -e $devices/nvidiactl ] || nvidia-smi -L >/dev/null 2>&1 </dev/null; then
  [ -n "$is_podman" ] && options+=(--device nvidia.com/gpu=all) || options+=(--gpus all)
  note_tools nvidia-smi
fi
if [ -e $devices/kfd ]; then
  options+=(--device $devices/kfd)
  note_tools amd-smi rocm-smi
fi
if compgen -G "$devices/dri/render*" >/dev/null; then
  options+=(--device $devices/dri)
  # Intel's libraries look for these links, which --device leaves out.
  [ ! -d $devices/dri/by-path ] || options+=(--volume $devices/dri/by-path:$devices/dri/by-path)
  note_tools xpu-smi
  if [ -z "$is_rootless" ]; then
    for group in $(stat -c %g $devices/kfd $devices/dri/render* 2>/dev/null | sort -u); do
      options+=(--group-add "$group")
    done
  elif [ -n "$is_podman" ]; then
    options+=(--group-add keep-groups)
  fi
fi
"""
_RUN = f"""
variables+=("{IMAGE_VARIABLE}=$identity" "{TOOLS_VARIABLE}=$tools")
for variable in "${{variables[@]}}"; do options+=(--env "$variable"); done
for folder in "${{mounts[@]}}"; do options+=(--volume "$folder:$folder"); done
[ ! -t 0 ] || options+=(--tty)
"${{engine[@]}}" run --rm --interactive --init --label app.kubernetes.io/managed-by=patch-console \\
  --hostname "$HOSTNAME" --log-driver none --security-opt label=disable \\
  "${{options[@]}}" --entrypoint bash"""
_PYXIS = """
identity=$image$(stat -Lc ' %s %Y' -- "$image" 2>/dev/null)
for folder in "${mounts[@]}"; do binds+=",$folder:$folder"; done
options=(--container-image="$image" --container-mounts="${binds#,}")
options+=(--no-container-mount-home --no-container-remap-root)
"""
_OWN_VARIABLES = "info answers is_podman is_rootless options tools binds"


def is_run_by_engine(host: Host) -> bool:
    """Whether it has an image, and no provider starts that."""
    provider = provider_of(host.machine)
    return bool(host.machine.image) and not (provider and provider.runs_image)


def quote_path(path: str) -> str:
    if path.startswith("~/"):
        return "~/" + shlex.quote(path.removeprefix("~/"))
    return shlex.quote(path)


def bash_in_image(host: Host, arguments: str, may_pull: bool = True, step: str = "") -> str:
    """Runs on the host, and leaves standard input to the bash inside.

    With Slurm, `step` is the `srun` that gets the options of pyxis.
    """
    machine = host.machine
    is_pyxis = "slurm" in machine.scheduler_options
    more = shlex.join(machine.image_args)
    settings = {
        "failed": shlex.quote(SETUP_FAILED),
        "pulling": shlex.quote(PULLING if may_pull else ""),
        "devices": shlex.quote(DEVICES),
        "image": shlex.quote(for_pyxis(machine.image) if is_pyxis else machine.image),
        "engine": f"({shlex.join(machine.engine)})",
        "workdir": quote_path(machine.workdir),
        "home": f"{ROOT_NAME}/homes/{digest(machine.image)}",
        "lock_dir": shlex.quote(machine.lock_dir),
        "checkout": "" if machine.checkout in more else shlex.quote(machine.checkout),
        "builds": "1" if host.environment.build else "",
    }
    lines = [f"unset {_OWN_VARIABLES} {' '.join(settings)}"]
    lines += [f"{name}={value}" for name, value in settings.items()]
    if is_pyxis:
        start = f'{step or "srun --nodes=1 --ntasks=1"} "${{options[@]}}" {more}'
        inside = f'env "${{variables[@]}}" "{IMAGE_VARIABLE}=$identity" bash {arguments}'
        return "\n".join([*lines, _FOLDERS, _PYXIS, f"{start} {inside}"])
    lines += [_FOLDERS, _CHOOSE_ENGINE, _FIND_IMAGE, _USER]
    if "--ipc" not in more:  # Podman refuses both
        lines.append("options+=(--shm-size 32g)")
    if machine.devices != []:
        lines.append(_GPUS)
    return "\n".join([*lines, f'{_RUN} {more} "$image" {arguments}'])


def telling_failure(script: str, log: Path) -> str:
    """Only the engine's own errors are kept, since a log with any text means a failed start."""
    return (
        f"said=$({{\n{script}\n}} 2>&1)\n"
        f"[[ $? != 12[5-7] ]] || "
        f'echo "$said" >>{shlex.quote(str(log))}'
    )


def for_pyxis(image: str) -> str:
    """It has `#` after a registry's name, and also takes the path of a squashfs file."""
    return re.sub(r"^(?:docker://)?(\w[\w-]*[.:][\w.:-]+)/", r"\1#", image)
