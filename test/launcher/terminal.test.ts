import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { EventFile, folderWith, folderWithRadixrun } from '../support/launcher.ts';
import { describeWith, program } from '../support/needs.ts';
import { mustRun, start } from '../support/processes.ts';
import { until } from '../support/wait.ts';

const TALKER = `#include <stdio.h>
#include <unistd.h>
int main(void) { printf("from C\\n"); pause(); }
`;

/** An interactive bash on a terminal of its own. */
async function openTerminal(cwd = folderWith({})) {
  const env = {
    PATH: `${folderWithRadixrun()}:${process.env.PATH}`,
    TERM: 'xterm',
    SHELL: '/bin/sh',
    HISTFILE: '',
  };
  const command = 'PS1="ready> " exec bash --norc --noprofile --noediting -i';
  const terminal = start(['script', '-qec', command, '/dev/null'], { cwd, env, input: null });
  const type = async (keys: string, answer: RegExp) => {
    terminal.stdout = '';
    terminal.child.stdin!.write(keys);
    return (await terminal.printed(answer))!;
  };
  await terminal.printed(/ready> /);
  return { type, screen: () => terminal.stdout };
}

const TOOLS = [program('script', 'bsdutils'), program('cc', 'gcc'), program('python3', 'python3')];

describeWith(TOOLS, 'on a terminal', () => {
  test('a prompt shows before its line ends, and typing reaches rank 0', async () => {
    const { type } = await openTerminal(
      folderWith({ ask: '[ $RANK = 1 ] || { printf "name? "; read x; echo "hi $x"; }' }),
    );
    await type('radixrun --local-hosts 2 sh ask\n', /name\? /);
    await type('you\n', /hi you\r\nready> /);
  });

  test('a progress bar is drawn as it goes, and another rank starts a line of its own', async () => {
    const bar =
      'if [ $RANK = 0 ]; then printf "10%%\\r20%%"; read x; touch go; else until [ -e go ]; do sleep 0.05; done; echo other; fi';
    const { type } = await openTerminal(folderWith({ bar }));
    await type('stty -echo; radixrun --local-hosts 2 sh bar\n', /10%\r20%/);
    await type('\n', /^\r\nother\r\n/);
  });

  test('C and Python show each line as it is printed, and through a pipe with --line-buffered', async () => {
    const cwd = folderWith({
      'talk.c': TALKER,
      'talk.py': 'import time\nprint("from Python")\ntime.sleep(3600)\n',
    });
    await mustRun(['cc', '-o', 'talk', 'talk.c'], { cwd });
    const { type } = await openTerminal(cwd);
    const both = '--local-hosts 2 -n 1 ./talk : -n 1 python3 talk.py';
    for (const line of [`radixrun ${both}`, `radixrun --line-buffered ${both} | cat`]) {
      await type(`${line}\n`, /from C[^]*from Python|from Python[^]*from C/);
      await type('\x03', /stopped by SIGINT[^]*ready> /);
    }
  });

  test('Ctrl-Z, bg and fg work, and the terminal is left as it was', async () => {
    const { type } = await openTerminal(folderWith({ ask: 'echo up; read x; echo "got $x"' }));
    const modes = async () =>
      (await type('stty -g; grep flags /proc/self/fdinfo/0\n', /\n(\S+:\S+\s+flags:\s+\d+)\s+ready> /))[1];
    const before = await modes();
    await type('radixrun --local-hosts 1 sh ask\n', /up\r\n/);
    await type('\x1a', /Stopped[^]*ready> /);
    await type('bg\n', /&\r\nready> /);
    await type('sleep 0.5; jobs\n', /Running[^]*ready> /);
    await type('fg\n', /radixrun.*ask\r\n/);
    await type('it\n', /got it\r\nready> /);
    expect(await modes()).toBe(before);
  });

  test('a job in the background runs to its end', async () => {
    const { type } = await openTerminal();
    await type('radixrun --local-hosts 2 echo hi & wait $!; echo "status $?"\n', /hi\r\nhi\r\n[^]*status 0/);
  });

  test('Ctrl-S holds the output without blocking the launcher', async () => {
    const events = new EventFile();
    const cwd = folderWith({
      talk: 'exec 3<&0; { read x <&3 && touch held; } & while sleep 0.01; do echo y; done',
    });
    const { type } = await openTerminal(cwd);
    await type(
      `radixrun --local-hosts 2 --on-failure continue --events ${events.path} sh talk\n`,
      /y\r\ny\r\n/,
    );
    // Once the line has arrived, so has the key before it.
    await type('\x13go\n', /^/);
    await until(() => existsSync(`${cwd}/held`));
    process.kill(await events.daemonPid(2), 'SIGKILL');
    await events.first('host-lost');
    await type('\x11', /lost local2/);
    await type('\x03', /ready> /);
  });

  test('a slow launch shows which hosts it waits for, and Ctrl-C ends it', async () => {
    const { type, screen } = await openTerminal(folderWith({ stuck: '#!/bin/sh\nexec sleep 3600\n' }, 0o755));
    await type(
      'radixrun --ssh-agent ./stuck -H localhost,slow1,slow2 true\n',
      /1 of 3 hosts up .* waiting for slow1, slow2/,
    );
    await type('\x03', /ready> /);
    expect(screen()).toContain('\r\x1b[Kradixrun: the job was stopped by SIGINT');
    await type('echo "status $?"\n', /status 130/);
  });
});
