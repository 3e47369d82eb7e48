import { findInstalled } from '../../hosts/search-path.ts';
import { LSF } from '../../hosts/sources/lsf.ts';
import { remoteShellAgent } from './remote-shell.ts';

export const lsfAgent = remoteShellAgent('lsf', LSF, {
  help: 'through blaunch (the default in an LSF job)',
  hostVariables: ['LSF_PM_TASKID'],
  submitDirectoryVariable: 'LS_SUBCWD',
  find({ LSF_BINDIR }) {
    const blaunch = findInstalled('blaunch', ...(LSF_BINDIR ? [LSF_BINDIR] : []));
    return blaunch === undefined ? undefined : ({ name }) => [blaunch, '-n', name];
  },
});
