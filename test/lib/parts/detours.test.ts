import { expect, test } from 'vitest';
import { Detours } from '../../../lib/tunnel/detours.ts';

test('a cheap dial takes the tunnel only to an address that has needed it before', () => {
  const dials: string[] = [];
  const due: (() => void)[] = [];
  const later = (run: () => void) => ({ cancel() {}, at: due.push(run) });
  const dialler = (way: string) => (_address, listener) => {
    dials.push(way);
    later(() => (way === 'tunnel' ? listener.opened() : listener.ended('refused', 'a firewall')));
    return { abort() {}, isAnswered: false };
  };
  const detours = new Detours({
    after: () => ({ cancel() {} }),
    defer: later,
    direct: dialler('direct'),
    tunnel: dialler('tunnel'),
  });
  const waysOf = (method: 'dial' | 'dialCheaply') => {
    detours[method]('10.0.0.2:7000', { opened() {}, ended() {} });
    while (due.length > 0) due.shift()!();
    return dials.splice(0);
  };
  expect(waysOf('dialCheaply')).toEqual(['direct']);
  expect(waysOf('dial')).toEqual(['direct', 'tunnel']);
  expect(waysOf('dialCheaply')).toEqual(['direct', 'tunnel']);
});
