"""The exports' speed against perf's own."""

from measure import measure_cpu_seconds, measure_pair, measure_peak_mib, run_command
from workloads import get_recording


def benchmark_exports(run_count: int) -> None:
    data_path = get_recording("stacks-templates.data")
    finalize_command = f"finalize -force -r result {data_path}"
    export_command = "report -r result -format perf-script"
    peer_command = f"perf script -i {data_path} --no-inline"
    run_command(finalize_command)
    print(f"{data_path}, -format perf-script against perf script --no-inline")
    cases = {
        "from the result, without inlined frames": f"{export_command} -inline-mode off",
        "from the result, with inlined frames": export_command,
        "from the raw file, with inlined frames": f"{finalize_command} && {export_command}",
    }
    for title, own_command in cases.items():
        own_time, peer_time = measure_pair(own_command, peer_command, run_count)
        own_cpu, peer_cpu = measure_pair(
            f"{own_command} >/dev/null", f"{peer_command} >/dev/null", 1, measure_cpu_seconds
        )
        print(
            f"  {title}: {own_time:.3f} s against {peer_time:.2f} s, {peer_time / own_time:.1f} times as fast, "
            f"in 1/{peer_cpu / own_cpu:.1f} of the CPU time"
        )
    for name in ("perf-script", "firefox", "speedscope"):
        print(f"  peak memory of -format {name}: {measure_peak_mib(f'report -r result -format {name}'):.0f} MiB")
