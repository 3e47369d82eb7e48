/** Milliseconds on the machine's monotonic clock, which all its processes and test hosts share. */
export function machineNow(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
