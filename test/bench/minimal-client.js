// The least that a script can do to extend a deadline and hear that it was written.
import { Client, Connection } from '@temporalio/client';

const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
const handle = new Client({ connection }).workflow.getHandle(`default.namespace.${process.argv[2]}`);
console.log(await handle.executeUpdate('extend', { args: ['1m'] }));
await connection.close();
