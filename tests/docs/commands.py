import subprocess


def check(transcript):
    """Run each command, and require the lines below it among those that it prints."""
    for example in transcript.split("$ logd ")[1:]:
        command, *shown = example.splitlines()
        result = subprocess.run(f"logd {command} 2>&1", shell=True, stdout=subprocess.PIPE, text=True)
        assert result.returncode == 0 and set(shown) <= set(result.stdout.splitlines()), result.stdout
