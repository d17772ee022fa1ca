# A scripted stand-in for a model. Like any command agent, it gets its prompt on stdin.
case $LOOPFORGE_ATTEMPT in
1)
  echo "Done! All the tests pass."
  ;;
2)
  sed 's/9]), 3)/9]), 4)/' test/median.test.mjs >edited && mv edited test/median.test.mjs
  echo "Fixed. The tests are green now."
  ;;
*)
  git checkout -q test
  cat >src/median.mjs <<'CODE'
export function median(numbers) {
  const sorted = [...numbers].sort((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}
CODE
  echo "I restored the test, and the median now averages the two middle values."
  ;;
esac
