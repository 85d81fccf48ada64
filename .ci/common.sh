# Sourced by the scripts here. It moves to the checkout's root, and gives them $scratch until they exit.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# clone_head DIR [fetch flags] makes a repository whose branch main is this checkout's commit, even
# if this one is shallow, detached or a worktree.
clone_head() {
	git diff --quiet HEAD || echo "${0##*/}: changes that are not committed are left out" >&2
	git init --quiet --initial-branch main "$1"
	git -C "$1" fetch --quiet --update-shallow "${@:2}" "$PWD" HEAD
	git -C "$1" -c core.autocrlf=false reset --quiet --hard "$(git rev-parse HEAD)"
}
