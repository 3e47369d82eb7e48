import { findInstalled } from '../../hosts/search-path.ts';
import { GRID_ENGINE } from '../../hosts/sources/grid-engine.ts';
import { remoteShellAgent } from './remote-shell.ts';

export const gridEngineAgent = remoteShellAgent('sge', GRID_ENGINE, {
  help: 'through qrsh -inherit (the default in a Grid Engine job)',
  hostVariables: ['QRSH_PORT', 'QRSH_COMMAND', 'SGE_JOB_SPOOL_DIR', 'SGE_BINDING'],
  submitDirectoryVariable: 'SGE_O_WORKDIR',
  find({ SGE_ROOT, SGE_ARCH, ARC = SGE_ARCH }) {
    const qrsh = findInstalled('qrsh', ...(SGE_ROOT && ARC ? [`${SGE_ROOT}/bin/${ARC}`] : []));
    return qrsh === undefined ? undefined : ({ name }) => [qrsh, '-inherit', '-nostdin', '-V', name];
  },
});
