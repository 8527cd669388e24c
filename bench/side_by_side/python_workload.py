"""What the profiled CPython does: ROUNDS times, it parses, compiles, sorts and serializes."""

import ast
import json
import re
import sys
from pathlib import Path


def work_on(source: str) -> None:
    tree = ast.parse(source)
    compile(tree, "module", "exec")
    words = sorted(re.findall(r"\w+", ast.dump(tree)), key=str.lower)
    json.loads(json.dumps(words))


if __name__ == "__main__":
    library = Path(ast.__file__).parent
    names = ("argparse", "ast", "difflib", "inspect", "tarfile", "typing")
    sources = [(library / f"{name}.py").read_text(encoding="utf-8") for name in names]
    for _ in range(int(sys.argv[1])):
        for text in sources:
            work_on(text)
