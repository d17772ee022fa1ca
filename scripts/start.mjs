// `npm start -- ARGS` is `loopforge ARGS`, in the folder that npm was called from. With no arguments it is the demo.
process.chdir(process.env.INIT_CWD ?? ".");
if (process.argv.length === 2) process.argv.push("demo");
await import("../dist/loopforge.js");
