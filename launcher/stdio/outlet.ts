export type { OutputSink as Outlet } from './sink.ts'; // MOVED
