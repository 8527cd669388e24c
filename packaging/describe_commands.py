"""usage: describe_commands.py BIN_DIR SHARE_DIR

Writes man pages and shell completion from the programs' own --help, so that they cannot drift.
"""

import gzip
import sys
from pathlib import Path

import completions
from help_text import output_of, read_help
from man_pages import man_page, page_name


def main(bin_dir: Path, share_dir: Path) -> None:
    flamehost = bin_dir / "flamehost"
    host = read_help(flamehost)
    agent = read_help(bin_dir / "flameagent")
    commands = [read_help(flamehost, entry.names[0]) for entry in host.section("Commands").entries]
    version = output_of(flamehost, "--version").strip()

    files = {
        "bash-completion/completions/flamehost": completions.bash(commands).encode(),
        "fish/vendor_completions.d/flamehost.fish": completions.fish(commands).encode(),
    }
    # Debian's zsh looks in the first under /usr/local, and in the second under /usr.
    for directory in ("site-functions", "vendor-completions"):
        files[f"zsh/{directory}/_flamehost"] = completions.zsh(commands).encode()
    for command in (host, agent, *commands):
        page = man_page(command, version, [*commands, agent] if command is host else [host])
        files[f"man/man1/{page_name(command)}.1.gz"] = gzip.compress(page.encode(), mtime=0)

    for name, content in files.items():
        (share_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (share_dir / name).write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
