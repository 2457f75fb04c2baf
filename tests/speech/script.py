"""What is said in the tests' video."""

ANNS = ["The zeppelin is late.", "Tom & Jerry say 1 < 2 --> “naïve”"]
BOBS, NOBODYS = "我们明天去北京", "Meanwhile, the quagga waited in Ελλάδα."
SUBRIP = f"""1
00:00:00,200 --> 00:00:01,800
<i>The zeppelin</i>
is late.

2
00:00:02,000 --> 00:00:03,800
{ANNS[1]}

3
00:00:04,200 --> 00:00:05,800
{BOBS}

4
00:00:06,200 --> 00:00:07,800
{NOBODYS}
"""
