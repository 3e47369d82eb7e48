import { findInstalled } from '../../hosts/search-path.ts';
import { PBS } from '../../hosts/sources/pbs.ts';
import { remoteShellAgent } from './remote-shell.ts';

export const pbsAgent = remoteShellAgent('pbs', PBS, {
  help: 'through pbs_tmrsh or pbsdsh (the default in a PBS job)',
  hostVariables: ['PBS_NODENUM', 'PBS_TASKNUM', 'PBS_VNODENUM', 'PBS_MOMPORT'],
  submitDirectoryVariable: 'PBS_O_WORKDIR',
  find({ PBS_EXEC = '/opt/pbs' }) {
    const tmrsh = findInstalled('pbs_tmrsh', `${PBS_EXEC}/bin`);
    if (tmrsh) return ({ name }) => [tmrsh, name];
    // Torque has only pbsdsh. Every version takes a line's number in the node file, and not all take a name.
    const pbsdsh = findInstalled('pbsdsh', `${PBS_EXEC}/bin`);
    return pbsdsh === undefined ? undefined : ({ line }) => [pbsdsh, '-n', `${line}`, '--'];
  },
});
