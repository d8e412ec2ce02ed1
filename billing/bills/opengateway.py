"""OpenGateway's log, which has a row and a cost for each request."""

from billing.bills import plain
from billing.bills.rows import BillFormat

# Its `provider` column is the route that served the request, and not who bills for it.
FORMAT = BillFormat("opengateway", plain.cost, marks={"job_id"}, headings={"id": "job_id", "provider": None})
